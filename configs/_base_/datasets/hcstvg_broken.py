# HC-STVG v1's users report that these do not open, or lack their first seconds.
broken_videos = [
    '1_aMYcLyh9OhU.mkv',
    '2_aMYcLyh9OhU.mkv',
    '10__Gvp-cj3bmIY.mp4',
    '47_1XZZnWMP4CU.mkv',
    '47_uNT6HrrnqPU.mp4',
    '147_1XZZnWMP4CU.mkv',
]
