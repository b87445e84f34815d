"""A task's job in the worker: work if there is work, and deliver the final message once."""

from contextlib import suppress
from dataclasses import replace

from lambda_function.channels.invocation import Invocation
from lambda_function.channels.messenger import UndeliverableError
from lambda_function.channels.outgoing import DELIVERY_SECONDS, deliver, messenger_for, push
from lambda_function.core.jobs import Job
from lambda_function.core.phrases import say
from lambda_function.features.tasks.runner import Leg, final_answer
from lambda_function.features.tasks.store import Task, Tasks, final_message_id
from lambda_function.storage.idempotency import Receipt


def carry_on(job: Job, invocation: Invocation, seconds: float, *, give_up: bool) -> None:
    settings, task_id = invocation.settings, job.address["task"]
    store = Tasks(settings, job.message.session_id)
    task = store.get()
    if task and task.id == task_id and task.is_active:
        _work(task, job, invocation, seconds, give_up=give_up)
        if task.is_active or not store.get():  # Or it was erased meanwhile.
            return
    # By its id alone, as another task may have begun while the chat service was down.
    receipt = Receipt(settings, replace(job.message, id=final_message_id(task_id)))
    answer, sent = receipt.progress()
    if not answer and not sent and task and task.id == task_id:
        answer = final_answer(task, settings)
    if answer:
        deliver(messenger_for(job, settings), receipt, answer, sent, invocation)


def _work(task: Task, job: Job, invocation: Invocation, seconds: float, *, give_up: bool) -> None:
    settings, message = invocation.settings, task.message()

    def tell(markdown: str, key: str) -> None:
        deadline = invocation.time_left(DELIVERY_SECONDS)
        with suppress(UndeliverableError):  # `/task` still shows what waits, in a reply.
            push(settings, message.session_id, markdown, key, deadline)

    each_step = job.channel != "line"  # LINE rations pushes.
    leg = Leg(task, settings, invocation.deadline(seconds), invocation.outlet, tell, each_step)
    if give_up:
        leg.end("failed", say("internal", message.language))
    else:
        with messenger_for(replace(job, message=message), settings).working():
            leg.run()
