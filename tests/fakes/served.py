"""The real handler behind an HTTP server, as API Gateway puts it there."""

import base64

from lambda_function import handler
from tests.fakes.server import FakeServer, Reply


class Served(FakeServer):
    def answer(self, request):
        event = {
            "rawPath": request.path,
            "rawQueryString": request.target.partition("?")[2],
            "headers": request.headers,
            "requestContext": {"stage": "$default", "http": {"method": request.method}},
            "body": base64.b64encode(request.body).decode(),
            "isBase64Encoded": True,
        }
        response = handler(event, None)
        return Reply(response["body"].encode(), response["statusCode"], headers=response["headers"])
