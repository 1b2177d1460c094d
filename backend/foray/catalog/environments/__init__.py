from foray.catalog.entries import EnvironmentEntry


def entries() -> list[EnvironmentEntry]:
    return []
