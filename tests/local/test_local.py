"""Local mode: one command brings everything up, and takes it down again."""

import pytest
from azure.core.exceptions import HttpResponseError
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient

from koeval.errors import SettingsError
from koeval.models.endpoints import VARIABLES
from koeval.storage.emulator import emulator_connection
from koeval_local.home import Home, Owner, checksums, fingerprint


def test_a_command_does_not_join_a_host_with_another_endpoint():
    names = [name for parts in VARIABLES.values() for name in parts.values()]
    assert [name for name in names if fingerprint({name: "other"}) == fingerprint({})] == []


def test_only_a_host_that_will_end_is_waited_for():
    old = {"KOEVAL_PRICES": "{}", "HF_TOKEN": "secret", "AWS_REGION": "r"}
    new = {"KOEVAL_PRICES": "secret", "OPENAI_API_KEY": "secret", "AWS_REGION": "r"}
    program = "url", 7, True, fingerprint(old), None
    assert Home({}).waiting_message(Owner(*program), new).startswith("Waiting: process 7")
    with pytest.raises(SettingsError, match="HF_TOKEN, KOEVAL_PRICES, OPENAI_API_KEY") as refusal:
        Home({}).waiting_message(served := Owner(*program, checksums(old)), new)
    assert "secret" not in f"{refusal.value} {served}"


def test_azurite_refuses_its_published_key(azurite):
    published = emulator_connection(*azurite.ports())
    for list_all in (
        TableServiceClient.from_connection_string(published).list_tables,
        BlobServiceClient.from_connection_string(published).list_containers,
    ):
        with pytest.raises(HttpResponseError) as refusal:
            list(list_all())
        assert refusal.value.status_code == 403
