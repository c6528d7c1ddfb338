"""`fix --whole`: write the decisions of `curation` out as a corpus."""
