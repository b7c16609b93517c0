"""Small downloads in the real datasets' layouts, with made-up content."""

import torch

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


def youcook2_tree(root, fps=25):
    """A training and a validation video, with features. The fourth proposal is the true box."""
    sentences = ['crack the eggs into a pan', 'add oil', 'stir well', 'put a lid on the pans']
    times, database = [(0, 3), (3, 4), (4, 6), (6, 10)], {}
    for video, subset in (('-train', 'training'), ('_val', 'validation')):
        numbered_video(root / f'videos/{subset}/101/{video}.mp4', 10 * fps - 20, SHAPE)
        rows = enumerate(zip(times, sentences, strict=True))
        annotations = [dict(id=i, segment=time, sentence=text) for i, (time, text) in rows]
        database[video] = dict(subset=subset, annotations=annotations)
        (root / 'roi_pooled_feat' / subset).mkdir(parents=True)
        names = []
        for i, (start, end) in enumerate(times):
            path = root / f'roi_pooled_feat/{subset}/{video}_{i:02d}.pth'
            torch.save(torch.rand(end - start, 100, 16), path, _use_new_zipfile_serialization=False)
            names += [f'{video}_{i:02d}_{second + 1:04d}.jpg' for second in range(end - start)]
        names.reverse()
        boxes = torch.tensor([500.0, 400, 510, 410]).repeat(len(names), 100, 1)
        boxes[:, 3] = torch.tensor(
            [[90 * int(x[-8:-4]) + 1, 46, 90 * int(x[-8:-4]) + 46, 91] for x in names]
        )
        (root / 'roi_box').mkdir(exist_ok=True)
        torch.save(boxes, root / f'roi_box/{subset}-box-100.pth')
        (root / f'roi_box/{subset}-box-100.txt').write_text(','.join(names))
    write_json(root / 'youcookii_annotations_trainval.json', {'database': database})

    def track(label, hidden):
        boxes = [
            dict(xtl=90 * (i + 1), ytl=45, xbr=90 * (i + 1) + 45, ybr=90, outside=0, occluded=x)
            for i, x in enumerate(hidden)
        ]
        return dict(label=label, boxes=boxes)

    segments = {
        '3': dict(objects=[track('pans', [0, 1, 0, 0])]),
        '0': dict(objects=[track('eggs', [0, 0, 0]), track('pan', [1, 1, 1])]),
    }
    video = dict(rwidth=720, rheight=540, segments=segments)
    write_json(root / 'yc2_bb_val_annotations.json', {'database': {'_val': video}})
    (root / 'class_file.csv').write_text('0,pan,,pans\n1,egg,eggs,\n2,oil,,\n3,lid,,\n')
    (root / 'glove.6B.200d.txt').write_text(
        ''.join(
            f'{word} {" ".join(map(str, torch.rand(200).tolist()))}\n'
            for word in ('the', 'pan', 'egg', 'oil', 'lid')
        )
    )
    return root
