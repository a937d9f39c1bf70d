"""Routes about the app itself."""

import azure.functions as func

from koeval import __version__
from koeval.operations.doctor import examine
from koeval.operations.schemas import Diagnosis, DoctorRequest
from koeval.runs.services import Services
from triggers.http import respond_json
from triggers.routes import Router

router = Router()


@router.route("POST /doctor", "Check storage and the endpoints", {200: Diagnosis})
async def doctor(services: Services, body: DoctorRequest) -> Diagnosis:
    return await examine(services, body.models, body.inputs)


@router.route("GET /health", "Say that the app is up", {200: None}, needs_key=False)
async def health() -> func.HttpResponse:
    # Anyone can call it, so it touches nothing that costs money.
    return respond_json({"status": "ok", "version": __version__})
