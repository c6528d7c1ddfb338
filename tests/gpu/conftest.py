def pytest_unconfigure(config):
    """Prints the table last, below any failure and below pytest's totals."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    for report in terminal.getreports("passed") if terminal else ():
        if table := dict(report.user_properties).get("model_table"):
            terminal.section("This GPU and the simulated one")
            terminal.line(f"{table}\n\nPlease send us this, whether or not anything differs.")
