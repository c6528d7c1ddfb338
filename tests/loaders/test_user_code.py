"""What an adapter imports is found without running it."""

from vidcheck.loaders.user_code import read_user_code


def test_the_users_modules_are_followed_and_the_rest_are_libraries(tmp_path):
    files = {
        "adapter.py": "import os, helper\nfrom data.video import reader\ndef late(): import nvidia.dali.fn",
        "helper.py": "import adapter, cv2",
        "data/video/__init__.py": "from .. import broken\nfrom .reader import open_video",
        "data/video/reader.py": "from decord import VideoReader",
        "data/broken.py": "def (",
        "unused.py": "import torch",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for target in (f"{tmp_path}/adapter.py:Loader", "adapter:Loader"):
        code = read_user_code(target, str(tmp_path))
        assert {str(file.relative_to(tmp_path)) for file in code.files} == files.keys() - {"unused.py"}
        assert code.libraries == {"nvidia.dali", "cv2", "decord"}
