"""The declared views, as the tests that go through all of them need them."""

from cudaprof.gui.session.declaration import ViewGroup
from cudaprof.gui.views.catalogue import VIEWS

# The keys of the views that every session has, whether it is a CUDA program or a graphics frame.
COMMON_VIEWS = [view.key for view in VIEWS.values() if view.group is not ViewGroup.FRAME]
COMPARISON_VIEWS = [view.key for view in VIEWS.values() if view.group is ViewGroup.COMPARISON]
# The kinds of the plots under the tab Plots.
PLOTS = [view.plot for view in VIEWS.values() if view.group is ViewGroup.PLOTS]
