"""What a server or worker process holds open."""

from foray.artifacts import ArtifactStore
from foray.db import Database
from foray.settings import Settings


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings.database_url)
        self.store = ArtifactStore(settings.artifact_url)
