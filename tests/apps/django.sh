#!/usr/bin/env bash
# Django admin (stock admin pages over three small models of ours). Usage: django.sh DIR PORT
# Login:   /admin/  admin / test-pass-123
# Task:    Patients > open one > change Remark > Save; or Visits > Add: patient (select2
#          autocomplete), clinic (native select, "+" opens a popup window), day (date picker),
#          note, attachment (file upload) > Save.
# Seeds:   look-alikes MRN-1001 and MRN-1007, both "Maria Lopez". Lists show the newest first.
# Lands:   DIR/db.sqlite3, tables clinic_patient and clinic_visit; uploads in DIR/media.
# Read:    sqlite3 DIR/db.sqlite3 "select p.mrn, v.day, v.kind, v.note from clinic_visit v
#            join clinic_patient p on p.id = v.patient_id"
# Django itself is installed once, in .cache/django at the top of the checkout.
set -euo pipefail
VENV=$(cd "$(dirname "$0")/../.." && pwd)/.cache/django
# Two test workers may come at once.
mkdir -p "$(dirname "$VENV")"; exec 9>"$VENV.lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
if [ ! -e "$VENV/.ready" ]; then
  python3 -m venv --clear "$VENV"
  "$VENV/bin/pip" -q --disable-pip-version-check install 'Django==5.2.*'
  touch "$VENV/.ready"
fi
exec 9>&-
mkdir -p "${1:?usage: django.sh DIR PORT}"; cd "$1"; PORT=${2:?usage: django.sh DIR PORT}
export DJANGO_SETTINGS_MODULE=settings PYTHONPATH=$PWD
if [ ! -e .ready ]; then
  mkdir -p clinic; touch clinic/__init__.py
  cat > settings.py <<'PY'
from pathlib import Path
HERE = Path(__file__).parent
SECRET_KEY = "test-only"
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "urls"
STATIC_URL = "/static/"
MEDIA_ROOT = HERE / "media"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HERE / "db.sqlite3"}}
INSTALLED_APPS = ["django.contrib." + a for a in
    "admin auth contenttypes sessions messages staticfiles".split()] + ["clinic"]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
    "OPTIONS": {"context_processors": ["django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages"]}}]
PY
  cat > urls.py <<'PY'
from django.contrib import admin
from django.urls import path
urlpatterns = [path("admin/", admin.site.urls)]
PY
  cat > clinic/models.py <<'PY'
from django.db import models as m
class Clinic(m.Model):
    name = m.CharField(max_length=60)
    def __str__(self): return self.name
class Patient(m.Model):
    mrn = m.CharField("MRN", max_length=12, unique=True)
    name = m.CharField(max_length=60)
    born = m.DateField()
    phone = m.CharField(max_length=20, blank=True)
    remark = m.CharField(max_length=40, blank=True)
    def __str__(self): return f"{self.name} ({self.mrn})"
class Visit(m.Model):
    patient = m.ForeignKey(Patient, m.PROTECT)
    clinic = m.ForeignKey(Clinic, m.PROTECT, null=True, blank=True)
    kind = m.CharField(max_length=12, default="triage",
        choices=[(k, k.title()) for k in ("triage", "consult", "review")])
    day = m.DateField()
    note = m.TextField(blank=True)
    attachment = m.FileField(blank=True)
PY
  cat > clinic/admin.py <<'PY'
from django.contrib import admin
from .models import Clinic, Patient, Visit
admin.site.register(Clinic)
admin.site.register(Patient, list_display=["mrn", "name", "born", "phone"],
    search_fields=["mrn", "name"], ordering=["-id"])
admin.site.register(Visit, list_display=["id", "patient", "kind", "day"],
    autocomplete_fields=["patient"])
PY
  "$VENV/bin/python" - <<'PY'
import django; django.setup()
from django.core.management import call_command as run
run("makemigrations", "clinic", verbosity=0); run("migrate", verbosity=0)
from django.contrib.auth.models import User
from clinic.models import Clinic, Patient
User.objects.create_superuser("admin", "", "test-pass-123")
for name in ("North", "South"): Clinic.objects.create(name=name)
for mrn, name, born in [("MRN-1001", "Maria Lopez", "1980-03-04"), ("MRN-1007", "Maria Lopez", "1980-04-03"),
        ("MRN-1002", "Chen Wei", "1975-11-20"), ("MRN-1003", "Ada Okafor", "1991-07-09")]:
    Patient.objects.create(mrn=mrn, name=name, born=born)
PY
  touch .ready
fi
exec "$VENV/bin/python" -m django runserver --noreload "127.0.0.1:$PORT"
