from io import StringIO

from fleetplan.views.terminal.widgets import Printer


def as_text(view):
    """Return a view as it would be written to a file."""
    stream = StringIO()
    Printer(stream).print(view)
    return stream.getvalue()
