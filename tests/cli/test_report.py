"""The report in a real browser, and the visualizer under the real runner."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from heart_mm.apis import runs
from heart_mm.apis.report import write_report
from heart_mm.errors import InputError
from heart_mm.io.video import Video
from tests.helpers import (
    HEART_MM,
    SHORT_RUN,
    as_arguments,
    numbered_video,
    run,
    short_config,
    write_lines,
)

HOSTILE = '=1+1 <script>document.title="x"</script> "a" \'b\' {{ 7*7 }} $\\x$ <img src=//a>'
BOXES = {'2': [0, 0, 32, 32], '5': [0, 0, 32, 32]}


@pytest.fixture(scope='module')
def opened():
    if not (chromium := shutil.which('chromium') or shutil.which('chromium-browser')):
        pytest.skip('needs Chromium on the PATH')
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_page(path):
            page, trouble = browser.new_page(), []
            page.on('console', lambda message: trouble.append(message.text))
            page.on(
                'request', lambda x: x.url.startswith(('data:', 'file:')) or trouble.append(x.url)
            )
            page.goto(path.as_uri())
            for video in page.locator('video').all():
                video.evaluate('video => video.play()')
                assert video.evaluate('video => video.videoWidth') > 0
            assert page.evaluate('[...document.images].every(image => image.naturalWidth > 0)')
            assert (page.locator('script').count(), trouble) == (0, [])
            return page

        yield open_page


@pytest.fixture(scope='module')
def truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp('footage')
    videos = [numbered_video(folder / f'<{n}>.mp4', 8).name for n in range(4)]
    rows = (
        {'id': f'../{v}', 'video': v, 'query': HOSTILE, 'kind': '<b>', 'boxes': BOXES}
        for v in videos
    )
    return write_lines(folder / 'truth.jsonl', *rows)


@pytest.fixture(scope='module')
def adapted(truth, tmp_path_factory):
    folder, steps = (
        tmp_path_factory.mktemp('run'),
        {'train_cfg.source.steps': 2, 'train_cfg.adaptation.steps': 4},
    )
    options = as_arguments(steps | {'default_hooks.logger.interval': 1})
    inputs = '--source', truth, '--target', truth, '--config', 'heart_plus/stcat_tiny'
    done = run(HEART_MM, 'adapt', *inputs, '--work-dir', folder, *options)
    assert 'for 2 steps on the source: 4 sentences about 4 videos' in done.stdout
    return folder


def table(page, section):
    return [row.split('\t') for row in page.locator(f'#{section} tr').all_inner_texts()]


def test_predictions_are_scored_beside_the_whole_clip_and_ranked(opened, truth, tmp_path):
    rows = [json.loads(line) for line in truth.read_text().splitlines()]
    found = [row | {'span': [2, 2 + n]} for n, row in enumerate(rows)][1:]
    run(HEART_MM, 'report', write_lines(tmp_path / 'found.jsonl', *found), '--gt', truth)
    page = opened(tmp_path / 'found.html')
    assert table(page, 'scores')[1:] == [
        ['whole-clip answer', '50.00', '25.00', '0.00', '0.00', '4'],
        ['found', '56.25', '56.25', '75.00', '50.00', '4'],
        ['found: <b>', '56.25', '56.25', '75.00', '50.00', '4'],
    ]
    notes = page.locator('#cases small:first-of-type').all_inner_texts()
    assert [note.split()[1] for note in notes] == ['1.00', '0.75', '0.00', '0.50']
    assert page.locator('.query').all_text_contents() == [HOSTILE] * 4
    assert page.locator('video').count() == 4


@pytest.mark.parametrize('has_labels', [False, True])
def test_a_runs_page_has_every_section(opened, adapted, truth, tmp_path, has_labels):
    page = opened(
        write_report(adapted, truth=truth if has_labels else None, out=tmp_path / 'a.html')
    )
    sections = page.locator('section').evaluate_all('all => all.map(section => section.id)')
    assert sections == ['scores'] * has_labels + [
        'cases',
        'health',
        'curves',
        'pseudo-labels',
        'features',
    ]
    assert set(page.locator('.query').all_text_contents()) == {HOSTILE}
    assert (page.locator('#curves img').count(), page.locator('#features img').count()) == (3, 2)
    health = json.loads((adapted / 'health.json').read_text())
    assert [row[1] for row in table(page, 'health')[1:]] == [
        f'{x["score"]:.2f}' for x in health['checks']
    ]


def test_mistakes_are_named(truth, tmp_path):
    with pytest.raises(InputError, match='holds no run'):
        write_report(tmp_path)
    with pytest.raises(InputError, match=r'End its name in \.html'):
        write_report(predictions=[truth], out=truth)


def test_show_dir_gets_a_video_of_every_nth_sample_whatever_its_id(adapted, truth, tmp_path):
    (tmp_path / 'own.py').write_text(
        f'_base_ = {short_config(tmp_path).filename!r}\n'
        f'test_dataloader = dict(dataset=dict(_delete_=True, test_mode=True, '
        f"type='TubeFileDataset', ann_file={str(truth)!r}))\n"
    )
    model = adapted / 'adapted.safetensors'
    run(HEART_MM, 'test', 'own.py', model, '--show-dir', 'shown', '--interval', 2, cwd=tmp_path)
    videos = sorted(tmp_path.rglob('*.mp4'))
    assert [(x.parent.name, x.name[:2], len(Video(x))) for x in videos] == [
        ('shown', '0-', 8),
        ('shown', '2-', 8),
    ]
    red, _, blue = Video(videos[0]).read([0])[0][0, -8:].reshape(-1, 3).T.astype(int)
    assert (red - blue > 100).any()  # the found span's bar, on a video in black and white


def test_tensorboard_gets_the_curves_and_the_validations_tubes(tmp_path):
    options = SHORT_RUN | {'default_hooks.visualization': {'enable': True, 'interval': 3}}
    cfg = short_config(
        tmp_path, options | {'visualizer.vis_backends.0.type': 'TensorboardVisBackend'}
    )
    cfg.val_cfg, cfg.val_dataloader, cfg.val_evaluator = {}, cfg.test_dataloader, cfg.test_evaluator
    runs.train(cfg).visualizer.close()
    events = EventAccumulator(str(next(tmp_path.glob('*/vis_data')))).Reload()
    assert 'loss_gba' in events.Tags()['scalars']
    assert [[x.step for x in events.Images(tag)] for tag in events.Tags()['images']] == [
        [4, 10]
    ] * 2
