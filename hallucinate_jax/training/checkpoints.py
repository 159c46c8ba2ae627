"""Orbax checkpoints of the training state."""

from pathlib import Path

import orbax.checkpoint as ocp

from hallucinate_jax.errors import InputError
from hallucinate_jax.training.step import TrainState


def latest_step(workdir: Path) -> int:
    """The step of the newest complete checkpoint, or 0."""
    folder = workdir.resolve() / "checkpoints"
    return max(ocp.utils.checkpoint_steps(folder), default=0) if folder.exists() else 0


def open_checkpoints(workdir: Path) -> ocp.CheckpointManager:
    """A manager that keeps the two newest checkpoints. Close it to finish the last save."""
    options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
    return ocp.CheckpointManager(workdir.resolve() / "checkpoints", options=options)


def save(manager: ocp.CheckpointManager, step: int, state: TrainState) -> None:
    manager.save(step, args=ocp.args.Composite(state=ocp.args.StandardSave(state)), force=True)


def restore(manager: ocp.CheckpointManager, like: TrainState) -> TrainState:
    """The newest checkpoint, with the shapes and shardings of `like`."""
    step = manager.latest_step()
    try:
        restored = manager.restore(
            step, args=ocp.args.Composite(state=ocp.args.StandardRestore(like))
        )
    # Orbax raises a bare Exception for some damaged files.
    except Exception as error:
        raise InputError(
            f"{manager.directory / str(step)}: cannot be restored ({type(error).__name__}); "
            "move it away to resume from the checkpoint before"
        ) from error
    return restored["state"]
