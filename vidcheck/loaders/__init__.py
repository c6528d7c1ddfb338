"""Name, install and talk to loaders."""
