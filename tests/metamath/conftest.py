import pytest


@pytest.fixture(scope="module", autouse=True)
def disable_plots():
    """Stub the loss plot, which takes longer than a tiny training run. One test restores it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("symverify.metamath.training.trainer.plot_losses", lambda _, path: path.touch())
        yield
