from mmengine.structures import BaseDataElement

SOURCE, TARGET, LABELLED_TARGET = DOMAINS = 'source', 'target', 'labelled_target'


class TubeDataSample(BaseDataElement):
    """One clip and sentence on its way through the runner.

    Metainfo:
        record: the `Record` that it came from, without its answer.
        query: the sentence as the model reads it, after cleaning and flipping.
        frame_ids: (T,) the video's numbers of the sampled frames.
        segment: the frames that were searched.
        ori_shape: height and width that tubes are measured in.
        fps: the record's frame rate, or else the video's.
        sample_idx: in evaluation, its position in the dataset.
        problem: in evaluation, why its video gave no frames.
        domain: one of `DOMAINS`, in training.
        in_place_of: in training, the unreadable videos that were drawn before it, and their errors.

    Data:
        gt_instances: in training, one entry for each sampled frame: `bboxes` (cx, cy, w, h as
            normalised coordinates), `in_span` and `visible`.
        gt_tube, pred_tube: in evaluation, the true and the predicted `Tube`.
        student_tube: in validation during adaptation, the student's prediction.
        pred_noun, proposals: in weak grounding, the noun that `pred_tube` follows, and the
            (T, N, 4) boxes that it was chosen from.
    """
