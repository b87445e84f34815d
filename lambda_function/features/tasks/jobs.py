"""A task's job in the worker: work if there is work, and deliver the final message once."""

from lambda_function.core.bot import Bot
from lambda_function.core.deadline import JOB_SECONDS
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt
from lambda_function.core.reply import Reply
from lambda_function.features.tasks.runner import Runner
from lambda_function.features.tasks.store import TaskStore
from lambda_function.language.phrases import say
from lambda_function.storage.collection import Storage


def carry_on(bot: Bot, storage: Storage, job: Job, attempt: Attempt) -> None:
    channel, task_id = bot.channels[job.channel], job.payload["task"]
    store, message_id = TaskStore(storage, job.message.session_id), f"task:{task_id}"
    if not (task := store.get()) or task.id != task_id:
        # With no reply, a delivery is finished: another task may have begun during an outage.
        message, reply = channel.message(job.message, "", attempt, id=message_id), None
        if store.lost_task() == task_id:
            language = bot.new_turn(message, bot.deadline(JOB_SECONDS)).language
            reply = Reply(f"{say('task_not_done', language)}\n{say('internal', language)}", "model")
        bot.announce(job, message, reply)
        return
    message = channel.message(task.sender, f"/task {task.goal}", attempt, id=message_id)
    if task.is_active and attempt.is_last_attempt:
        Runner(bot, storage, task, message).end("failed", say("internal", task.sender.language))
    elif task.is_active:
        with channel.messenger(message, job.payload).working():
            Runner(bot, storage, task, message).run()
    if not task.is_active and store.get():  # Else it was erased meanwhile.
        reply = Reply(
            task.reply, "model", task.steps, task.usage, has_foreign_words=task.has_foreign_words
        )
        bot.announce(job, message, reply)
