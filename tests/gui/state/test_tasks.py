"""Work off the UI thread."""

from cudaprof.gui.state.tasks import Tasks


def test_no_thread_starts_after_the_shutdown(qapp):
    # A signal may still ask for work while the window closes, and nothing would wait for that thread.
    tasks = Tasks()
    tasks.shut_down()
    tasks.start_job("Reading", lambda _: None, "Done.")
    assert tasks.idle
