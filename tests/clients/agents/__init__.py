"""Each module here describes one client, as its `CLIENT`. The module's name names the run."""
