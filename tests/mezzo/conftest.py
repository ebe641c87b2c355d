from process_fixtures import *  # noqa: F403
