"""
usage: django_provider.py PORT

django-oauth-toolkit with the user "alice", the client "agent" for her password,
and the client "mce" for introspection.  Every password is "password".
"""

import sys
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.urls import include, path

settings.configure(
    SECRET_KEY="a test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    USE_TZ=True,
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "oauth2_provider",
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}},
    OAUTH2_PROVIDER={"SCOPES": {"mcp": "Use MCE", "other": "Something else"}},
)
django.setup()

urlpatterns: list[Any] = [path("", include("oauth2_provider.urls"))]


def main() -> None:
    from django.contrib.auth.models import User
    from oauth2_provider.models import Application

    call_command("migrate", verbosity=0)
    User.objects.create_user("alice", password="password")

    for name, grant in (("agent", "password"), ("mce", "client-credentials")):
        Application.objects.create(
            client_id=name,
            client_secret="password",
            client_type="confidential",
            authorization_grant_type=grant,
        )

    call_command("runserver", f"127.0.0.1:{sys.argv[1]}", use_reloader=False)


main()
