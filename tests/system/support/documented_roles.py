"""Users with no more than the roles that docs/deployment.md prints."""

import json
import re
import secrets
from pathlib import Path

from harness.deployment import Deployment
from harness.server import Document, Login

_PAGE = Path(__file__).parents[3] / "docs" / "deployment.md"
_EXAMPLE_DATABASES = ("shop", "copy")


def privileges(role: str, database: str = "", without: str = "") -> list[Document]:
    """With `database` in place of the page's example, and less the action `without`."""
    roles = map(json.loads, re.findall(r"```json\n(.*?)```", _PAGE.read_text(), re.DOTALL))
    found = next(each["privileges"] for each in roles if each["role"] == role)
    for privilege in found:
        privilege["actions"] = [action for action in privilege["actions"] if action != without]
        if privilege["resource"]["db"] in _EXAMPLE_DATABASES:
            privilege["resource"]["db"] = database
    return found


def create_role(deployment: Deployment, granted: list[Document]) -> list[Document]:
    """Returns the `roles` of a user who has only that."""
    name = f"role-{secrets.token_hex(4)}"
    deployment.client.admin.command("createRole", name, privileges=granted, roles=[])
    return [{"role": name, "db": "admin"}]


def create_user(deployment: Deployment, granted: list[Document]) -> Login:
    name, password = f"user-{secrets.token_hex(4)}", f"p@ss:/{secrets.token_hex(8)}"
    roles = create_role(deployment, granted)
    deployment.client.admin.command("createUser", name, pwd=password, roles=roles)
    return name, password
