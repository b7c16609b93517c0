"""Small downloads in the real datasets' layouts, with made-up content."""

from tests.helpers import numbered_video, write_json

FRAMES, SHAPE = 20, (48, 64)
SPLITS = {'train': 'training', 'val': 'training', 'test': 'validation'}


def vidstg_tree(root, shift=0):
    """One indoor and one outdoor video in each split. `shift` moves the outdoor answers."""
    for number, (split, part) in enumerate(SPLITS.items()):
        records = []
        for domain, vid in (('indoor', f'{number}001'), ('outdoor', f'{number}002')):
            moved = shift if domain == 'outdoor' else 0
            numbered_video(root / f'vidor/video/0007/{vid}.mp4', FRAMES, SHAPE)
            objects = [
                [
                    {'tid': 1, 'bbox': dict(xmin=1, ymin=2, xmax=9, ymax=12)},
                    {'tid': 0, 'bbox': dict(xmin=t + moved, ymin=4, xmax=t + 30, ymax=40)},
                ]
                for t in range(FRAMES)
            ]
            write_json(root / f'vidor/{part}/0007/{vid}.json', {'trajectories': objects})
            write_json(root / f'i2o/{split}_{domain}_video_list.json', [f'{vid}.mp4'])
            records.append(
                {
                    'vid': vid,
                    'height': SHAPE[0],
                    'width': SHAPE[1],
                    'used_segment': {'begin_fid': 2, 'end_fid': FRAMES - 1},
                    'temporal_gt': {'begin_fid': 8 + moved, 'end_fid': FRAMES},
                    'captions': [{'description': 'a child is left of a toy.', 'target_id': 0}],
                    'questions': [{'description': 'what does the child hold?', 'target_id': 1}],
                }
            )
        write_json(root / f'vidstg/annotations/{split}_annotations.json', records)


def hcstvg_tree(root, shift=0):
    for split, name in (('train', '1_a-b_c.mkv'), ('test', '2_d.mp4')):
        numbered_video(root / 'hcstvg/v1/v1' / name, FRAMES, (36, 64))
        record = {
            'bbox': [[10 + shift, 2, 20, 30]] * 6,
            'st_frame': 5 + shift,
            'img_num': FRAMES,
            'caption': 'The man in the hat stands up.',
            'height': 36,
            'width': 64,
        }
        write_json(root / f'hcstvg/v1/{split}.json', {name: record})

        numbered_video(root / 'hcstvg/v2/0' / name, FRAMES, (36, 64))
        record = {key: record[key] for key in ('bbox', 'st_frame', 'img_num')}
        record |= {'English': 'The man sits.', 'img_size': [36, 64]}
        write_json(root / f'hcstvg/v2/{split.replace("test", "val")}_v2.json', {name: record})
