"""A config as an organisation publishes it."""

from roba.vet.config.shared import read_published

TEAM = """\
version = 1
[inference.team]
protocol = "chat"
model = "modèle"
endpoint = "https://gateway.example.com/v1"
api_key_env = "OPENAI_API_KEY"
[vet]
jobs = 2
[vet.roles.finder]
profile = "team"
[vet.upload]
backend = "presigned"
endpoint = "https://broker.example.com"
"""
PUBLISHED = read_published(TEAM.encode(), "the URL")
