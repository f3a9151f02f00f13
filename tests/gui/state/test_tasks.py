"""Work off the UI thread."""

import os

from cudaprof.gui.state.tasks import Priority, Tasks


def test_no_thread_starts_after_the_shutdown(qapp):
    # A signal may still ask for work while the window closes, and nothing would wait for that thread.
    tasks = Tasks()
    tasks.shut_down()
    tasks.start_job("Reading", lambda _: None, "Done.")
    assert tasks.idle


def test_a_cancelled_task_is_told_from_a_failed_one(qtbot):
    def work(progress):
        while True:
            progress.check()

    endings = []
    tasks = Tasks()
    tasks.start(tasks, "Building", work, endings.append, endings.append, on_cancel=lambda: endings.append("cancel"))
    tasks.cancel()
    qtbot.waitUntil(lambda: tasks.idle)
    assert endings == ["cancel"]


def test_closing_ends_a_task_that_waits_for_the_ui_thread(qapp):
    tasks = Tasks()
    tasks.start_job("Loading", lambda progress: tasks.call_on_ui_thread(lambda: None, progress), "Done.")
    tasks.shut_down()  # It waits for the task's thread, and handles no event meanwhile.
    assert tasks.running == []


def test_work_that_can_wait_lowers_only_its_own_priority(qtbot):
    usual = os.nice(0)
    niceness = []
    tasks = Tasks()
    for priority in (Priority.CAN_WAIT, Priority.USUAL):
        tasks.start(tasks, "Completing", lambda _: os.nice(0), niceness.append, priority=priority)
        qtbot.waitUntil(lambda: tasks.idle)
    assert niceness == [min(usual + Priority.CAN_WAIT, 19), usual]
    assert os.nice(0) == usual
