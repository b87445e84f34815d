"""What the tests of other programs' access share."""


def token(bot, role, **fields):
    return bot.http("POST", "/tokens", {"name": "a", "role": role, **fields})["token"]


def bearer(value):
    return {"authorization": f"Bearer {value}"}


def user(text):
    return {"role": "user", "content": text}
