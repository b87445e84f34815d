"""A task's job in the worker: work if there is work, and deliver the final message once."""

from lambda_function.core.bot import Bot
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt
from lambda_function.core.reply import Reply
from lambda_function.features.tasks.runner import Runner
from lambda_function.features.tasks.store import Tasks
from lambda_function.language.phrases import say
from lambda_function.storage.tables import Storage


def carry_on(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    channel, task_id = bot.channels[job.channel], job.address["task"]
    store, message_id = Tasks(storage, job.message.session_id), f"task:{task_id}"
    if not (task := store.get()) or task.id != task_id:
        # Another task may have begun while the chat service was down.
        bot.announce(job, channel.message(job.message, "", attempt, id=message_id), None)
        return
    message = channel.message(task.sender, f"/task {task.goal}", attempt, id=message_id)
    if task.is_active and attempt.is_past_hope:
        Runner(bot, storage, task, message).end("failed", say("internal", task.sender.language))
    elif task.is_active:
        with channel.messenger(message, job.address).working():
            Runner(bot, storage, task, message).run()
    if not task.is_active and store.get():  # Else it was erased meanwhile.
        reply = Reply(
            task.reply, "model", task.steps, task.usage, has_foreign_words=task.has_foreign_words
        )
        bot.announce(job, message, reply)
