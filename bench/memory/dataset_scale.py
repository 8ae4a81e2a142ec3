"""How voicefit scales: starting to train on 500 and 500,000 clips, and splitting 6 and 60 minutes.

The clips are links to a few files, so their headers are read from the page cache.
"""

import argparse
import tempfile
from pathlib import Path

from bench.common.process import MIB, ProcessResult, processor, run
from bench.common.prompts import join, prompts_of

TEXT = "Printing, in the only sense with which we are at present concerned, differs from most"
LINKS_TO_A_FILE = 30000


def write_many(prompt: Path, folder: Path, clips: int) -> None:
    (folder / "wavs").mkdir(parents=True)
    target = prompt
    with (folder / "metadata.csv").open("w") as rows:
        for number in range(clips):
            path = folder / "wavs" / f"speaker_{number % 977:04}_{number:08}.wav"
            if number % LINKS_TO_A_FILE:
                path.hardlink_to(target)
            else:
                path.write_bytes(prompt.read_bytes())
                target = path
            rows.write(f"{path.stem}|{TEXT}|{TEXT}\n")


def show(names: list[str], results: list[ProcessResult]) -> None:
    for name, result in zip(names, results, strict=True):
        print(f"{name:40}{result.seconds:10.2f}{result.peak_bytes / MIB:10.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    options = parser.parse_args()
    prompts = prompts_of("en")
    print(f"\n{processor():40}{'seconds':>10}{'peak MiB':>10}")
    with tempfile.TemporaryDirectory(dir=Path(options.voicefit).parent) as folder:
        for clips in (500, 500_000):
            data = Path(folder, f"clips-{clips}")
            write_many(prompts[0].path, data, clips)
            command = [options.voicefit, "train", "hifigan", str(data), f"--out={data}-run"]
            command += ["--config=tiny", "--memory=96M", "--device=cpu"]
            show(
                [f"train to step 1 on {clips:,} clips", "  resumed, to step 2"],
                [run([*command, f"--steps={steps}"], quiet=True) for steps in (1, 2)],
            )
        for minutes in (6, 60):
            data = Path(folder, f"minutes-{minutes}")
            join(prompts, data, 60 * minutes, gap_seconds=0.2, seed=0)
            command = [options.voicefit, "prepare", str(data), f"--out={data}-copy"]
            show([f"prepare one recording of {minutes} minutes"], [run(command, quiet=True)])


if __name__ == "__main__":
    main()
