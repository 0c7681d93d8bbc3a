import os

import matplotlib
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """A real kernel of this interpreter, on the loopback address. One serves a whole module, since it starts slowly."""
    manager = KernelManager(ip="127.0.0.1", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    manager.start_kernel(env=environment | {"IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))})
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
