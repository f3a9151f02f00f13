"""The declared views, as the tests that go through all of them need them."""

from cudaprof.gui.views.catalogue import VIEWS
from cudaprof.trace.needs import Need

# The keys of the views that every session has, whether it is a CUDA program or a graphics frame.
COMMON_VIEWS = [view.key for view in VIEWS.values() if not view.needs]
MEMORY_VIEWS = [view.key for view in VIEWS.values() if Need.MEMORY in view.needs]
COMPARISON_VIEWS = [view.key for view in VIEWS.values() if view.compares and not view.needs]
# The kinds of the plots that the manual's page Plots describes.
PLOTS = [view.plot for view in VIEWS.values() if view.manual_page == "plots"]
