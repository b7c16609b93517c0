from heart_mm.errors import InputError


def require_opencv() -> None:
    """MMEngine's runner imports OpenCV, whose default build links display libraries."""
    try:
        import cv2  # noqa: F401, PLC0415
    except ImportError as error:
        raise InputError(
            f'OpenCV does not load ({error}). On a machine without display libraries, '
            'use its headless build:\n'
            '  pip uninstall --yes opencv-python opencv-contrib-python opencv-python-headless\n'
            '  pip install opencv-python-headless'
        ) from None
