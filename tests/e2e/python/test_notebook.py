"""Runs examples/clone.ipynb in Jupyter's kernel. Run as: test_notebook.py WHEEL

Only $PYTHONPATH may lead to voicefit, so that the kernel lacks it. The hub and Colab are stand-ins.
"""

import json
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import nbformat
from common import SHORT_CLONING, enter_scratch, read_wav
from nbclient import NotebookClient
from test_installed import HERE, hub

WHEEL = Path(sys.argv.pop(1)).absolute()
COLAB = """
import shutil
from pathlib import Path

def upload():
    return {Path(shutil.copy(path, ".")).name: b"" for path in Path("../uploads").iterdir()}

def download(path):
    shutil.copy(path, "../downloads")
"""
setUpModule = enter_scratch


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def run_notebook(folder, variables):
    """Returns its outputs."""
    variables = {**variables, "PYTHONPATH": ""}
    words = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {"argv": words, "display_name": "test", "language": "python", "env": variables}
    write("jupyter/kernels/test/kernel.json", json.dumps(kernel))
    os.environ["JUPYTER_PATH"] = str(Path("jupyter").absolute())
    notebook = nbformat.read(HERE.parents[2] / "examples/clone.ipynb", 4)
    nbformat.validate(notebook)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source += f"\nOPTIONS = {SHORT_CLONING}"
    Path(folder).mkdir(exist_ok=True)
    NotebookClient(notebook, kernel_name="test").execute(cwd=folder)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


class Notebook(unittest.TestCase):
    def test_recordings_become_a_downloaded_voice_in_colab_and_elsewhere(self):
        shutil.copytree("d", "uploads")
        for clip in Path("d").iterdir():
            write(f"uploads/{clip.stem}.txt", "It was the end of a day.")
        shutil.copytree("uploads", "local/recordings")
        shutil.copy(WHEEL, "uploads")
        write("uploads/voicefit-9-py3-none-win_amd64.whl", "")
        write("colab/voicefit/README.md", "A checkout, which is no package.")
        write("colab/google/colab/files.py", COLAB)
        Path("downloads").mkdir()
        with hub() as variables:
            hosted = run_notebook("colab", variables)
            local = run_notebook("local", variables)

        self.assertEqual(
            *(Path(f, "voice.onnx").read_bytes() for f in ("downloads", "local/my-voice"))
        )
        self.assertIn("phoneme_id_map", json.loads(Path("downloads/voice.onnx.json").read_text()))
        printed = "".join(output.text for output in hosted if output.get("name") == "stdout")
        self.assertIn("base voice: piper:en_US-john-medium", printed)
        self.assertRegex(printed, r"\r\[#+\] step 2")
        shown = "".join(output.get("data", {}).get("text/html", "") for output in local)
        self.assertIn("<audio", shown)
        self.assertIn("href='my-voice/voice.onnx'", shown)

    def test_the_other_example_trains_and_speaks(self):
        words = [
            sys.executable,
            HERE.parents[2] / "examples/train.py",
            "list.txt",
            "r",
            "2",
            "a.wav",
        ]
        subprocess.run(words, check=True, capture_output=True)
        self.assertGreater(len(read_wav("a.wav")), 1000)


if __name__ == "__main__":
    unittest.main()
