"""The least that any such function does: a boto3 client, one read, one HTTP call and one write."""

import json
import os
import urllib.request

import boto3


def handler(event, context):
    dynamodb, table = boto3.client("dynamodb"), os.environ["SESSION_TABLE"]
    key = {"SessionId": {"S": event["session_id"]}}
    dynamodb.get_item(TableName=table, Key=key)
    body = {
        "model": os.environ["MODEL"],
        "messages": [{"role": "user", "content": event["prompt"]}],
    }
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps(body).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
    )
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    dynamodb.put_item(TableName=table, Item=key | {"Reply": {"S": reply}})
    return {"statusCode": 200, "body": reply}
