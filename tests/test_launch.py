"""The launch scripts, against stand-ins that record their arguments."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parents[1] / "launch"
AWKWARD = [
    "--config=configs/road.py",
    "--config.data.prior=my maps/*",
    '--config.data.classes=it\'s,"b" $(c) `d`;\ne',
]
RECORDER = f"""#!{sys.executable}
import json, os, pathlib, subprocess, sys
name, root = pathlib.Path(sys.argv[0]).name, pathlib.Path(os.environ["HOME"])
with open(root / f"{{name}}.calls", "a") as file:
    print(json.dumps(sys.argv[1:]), file=file)
options = dict(word.split("=", 1) for word in sys.argv if word.startswith("--") and "=" in word)
if name == "gcloud" and "--command" in options and "pip install" not in options["--command"]:
    workers = "01" if options["--worker"] == "all" else options["--worker"]
    shell = ["bash", "-c", options["--command"]]
    sys.exit(max(subprocess.call(shell, cwd=root / worker) for worker in workers))
if options.get("--format") == "value(state)":
    state, *later = (root / "states").read_text().split()
    (root / "states").write_text(" ".join(later or [state]))
    sys.exit(1) if state == "ERROR" else print(state)
elif "--format" in options:
    print(2)
elif name == "sbatch":
    subprocess.run(["bash"], env=os.environ | {{"SLURM_ARRAY_TASK_ID": "3"}}, check=True)
elif name == "srun":
    os.execv(sys.argv[1], sys.argv[1:])
elif name == "hallucinate-jax":
    sys.exit(int(os.environ.get("JOB_STATUS", 0)))
"""


@pytest.fixture(autouse=True)
def _stand_ins(tmp_path, monkeypatch):
    home = tmp_path / "my home"
    programs = [f"bin/{name}" for name in ("gcloud", "git", "sbatch", "srun")]
    programs += [
        f"{where}venv/bin/hallucinate-jax"
        for where in (".", "0/hallucinate_jax/", "1/hallucinate_jax/")
    ]
    for program in programs:
        (home / program).parent.mkdir(parents=True, exist_ok=True)
        (home / program).write_text(RECORDER)
        (home / program).chmod(0o755)
    monkeypatch.chdir(home)
    path = f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"
    settings = dict(
        PATH=path, HOME=str(home), TPU="cars", ZONE="here", POLL_SECONDS="0.05", CHIPS="2"
    )
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


def launch(script, *arguments):
    return subprocess.run(
        [LAUNCH / script, *arguments], capture_output=True, text=True, timeout=100
    )


def calls(program, count=0):
    """The arguments of each call, once there have been so many."""
    path, deadline = Path(f"{program}.calls"), time.monotonic() + 30
    while len(lines := path.read_text().splitlines() if path.exists() else []) < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return [json.loads(line) for line in lines]


def test_a_run_reaches_every_worker_with_its_arguments_whole():
    assert launch("tpu.sh", "run", *AWKWARD).returncode == 0
    assert calls("hallucinate-jax", 2) == [["--distributed", *AWKWARD]] * 2


def test_a_sweep_gives_each_chip_its_share():
    assert launch("tpu.sh", "sweep", *AWKWARD).returncode == 0
    expected = [["sweep", *AWKWARD, f"--share={share}/4"] for share in (1, 2, 3, 4)]
    assert sorted(calls("hallucinate-jax", 4)) == expected


@pytest.mark.parametrize(
    "command", [["create"], ["delete"], ["logs", "1"], ["stop"], ["run", *AWKWARD]]
)
def test_printing_runs_nothing_and_gives_the_same_command(command):
    printed = launch("tpu.sh", "--print", *command).stdout
    assert not calls("gcloud")
    Path("bin/gcloud").write_text(RECORDER[: RECORDER.index("options =")])
    launch("tpu.sh", *command)
    subprocess.run(["bash", "-c", printed], check=True)
    direct, replayed = calls("gcloud")
    assert direct == replayed
    assert shlex.join(direct).startswith("compute tpus tpu-vm") and "--zone=here" in direct


def test_watching_rebuilds_after_pre_emption_but_not_after_a_failed_request():
    Path("states").write_text("PREEMPTED ERROR READY")
    result = launch("tpu.sh", "watch", "run", "--workdir=gs://b/run")
    assert result.returncode == 0, result.stderr
    verbs = [call[3] for call in calls("gcloud")]
    assert verbs[:8] == ["ssh", "describe", "describe", "delete", "create", "scp", "ssh", "ssh"]
    assert verbs.count("delete") == 1
    assert len(calls("hallucinate-jax", 4)) == 4


def test_watching_reports_a_failed_job_and_needs_a_bucket(monkeypatch):
    Path("states").write_text("READY")
    monkeypatch.setenv("JOB_STATUS", "2")
    assert "the job failed" in launch("tpu.sh", "watch", "run", "--workdir=gs://b/run").stderr
    assert "needs a --workdir=gs://" in launch("tpu.sh", "watch", "run", "--workdir=here").stderr


def test_slurm_jobs_get_their_arguments_whole():
    assert "sbatch" in launch("slurm.sh", "--print", "run", *AWKWARD).stdout
    assert not calls("sbatch")
    for command in ("run", "sweep"):
        assert launch("slurm.sh", command, *AWKWARD).returncode == 0
    assert calls("hallucinate-jax") == [
        ["--distributed", *AWKWARD],
        ["sweep", *AWKWARD, "--share=3/4"],
    ]
    assert all("--requeue" in call for call in calls("sbatch"))
