"""The teaching page's routes."""

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.config.services import WebSettings
from edgeweed.core.errors import InputError
from edgeweed.teach.album import Photo
from edgeweed.teach.coach import Coach
from edgeweed.teach.lesson import Lesson
from edgeweed.teach.maker import Maker
from edgeweed.teach.pictures import overlay
from edgeweed.teach.taps import parse_taps
from edgeweed.web.server import Json, json_object, make_site

_MAX_BODY_BYTES = 1_000_000


class TeachingSite:
    def __init__(self, lesson: Lesson, maker: Maker) -> None:
        self._lesson, self._maker, self._coach = lesson, maker, Coach(lesson, maker.improves)

    def app(self, settings: WebSettings) -> ASGIApp:
        routes = [
            Route("/api/lesson", self._state),
            Route("/api/taps", lambda _: Json(self._lesson.taps.as_json())),
            Route("/api/taps", self._change_taps, methods=["POST"]),
            Route("/api/photos/{number:int}.jpg", self._photo),
            Route("/api/photos/{number:int}/overlay.png", self._overlay),
            Route("/api/next", self._next),
            Route("/api/training", self._train, methods=["POST"]),
            Route("/api/training", self._stop, methods=["DELETE"]),
            Route("/api/worst/{number:int}.jpg", self._worst),
        ]
        return make_site("teach.html", routes, settings, _MAX_BODY_BYTES)

    def _state(self, _: Request) -> Response:
        lesson, maker = self._lesson, self._maker
        training, result = maker.progress(), maker.result  # in this order, so that an ended training has its result
        return Json(
            {
                "id": lesson.id,
                "photos": [photo.model_dump() for photo in lesson.album.photos],
                "taps": len(lesson.taps.taps),
                "advice": self._coach.advice()._asdict(),
                "training": training,
                "failure": maker.failure,
                "result": result and result.model_dump(),
                "result_is_current": maker.result_is_current(),
            }
        )

    async def _change_taps(self, request: Request) -> Response:
        values = await json_object(request)
        if values.keys() - {"classes", "add", "remove"} or not isinstance(classes := values.get("classes", {}), dict):
            raise InputError("send the taps to add and to remove, and any new classes with their roles")
        add, remove = (parse_taps(values.get(key, [])) for key in ("add", "remove"))
        await run_in_threadpool(self._lesson.change_taps, classes, add, remove)
        return Json({"taps": len(self._lesson.taps.taps)})

    def _photo(self, request: Request) -> Response:
        self._lesson.hurry(photo := self._numbered(request))
        return _jpeg(self._lesson.album.image(photo))

    def _overlay(self, request: Request) -> Response:
        """202 until the teacher has looked at the photo and at all that are tapped, and 204 while it knows nothing."""
        self._lesson.hurry(photo := self._numbered(request))
        if not (self._lesson.is_ready(photo) and (teacher := self._lesson.teacher_if_ready())):
            return Response(status_code=202)
        if not teacher.classes:
            return Response(status_code=204)
        colours = overlay(teacher.label(self._lesson.view(photo)), teacher.classes)
        return Response(cv2.imencode(".png", colours)[1].tobytes(), media_type="image/png")

    def _next(self, request: Request) -> Response:
        if not self._lesson.album.photos:
            raise HTTPException(404, "there is no photo yet")
        photo, ring = self._coach.lead(request.query_params.get("seen", "").split(","))
        return Json({"photo": photo.model_dump(), "ring": ring and {"x": ring[0], "y": ring[1]}})

    def _train(self, _: Request) -> Response:
        self._maker.begin()
        return Json({}, 202)

    def _stop(self, _: Request) -> Response:
        self._maker.stop()
        return Json({})

    def _worst(self, request: Request) -> Response:
        result, number = self._maker.result, request.path_params["number"]
        if not result or number >= len(result.check.worst):
            raise HTTPException(404, "the last check has no such picture")
        return _jpeg(self._maker.worst_picture(number))

    def _numbered(self, request: Request) -> Photo:
        photos, number = self._lesson.album.photos, request.path_params["number"]
        if number >= len(photos):
            raise HTTPException(404, "the lesson has no such photo")
        return photos[number]


def _jpeg(image: np.ndarray) -> Response:
    return Response(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes(), media_type="image/jpeg")
