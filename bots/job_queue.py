"""The DBOS queue. A job is only a key, and of the jobs with one key, one runs at a time on some replica."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetEnqueueOptions, WorkflowStatus

from .settings import Settings
from .storage.database import postgres_engine, sqlite_engine
from .storage.job_tables import SCHEMA, migrate_jobs

log = logging.getLogger(__name__)

QUEUE = "sayso-turns"
POLL_SECONDS = 0.5
CLOSE_SECONDS = 2.0

_open: list[JobQueue] = []
"""DBOS is one to a process, and so is the bot."""


@DBOS.workflow(name="sayso.serve", max_recovery_attempts=None)
async def _job(key: str) -> None:
    if _open:
        await _open[0].run(key)


class JobQueue:
    def __init__(self, settings: Settings, replica: str, serve: Callable[[str], Awaitable[None]]) -> None:
        self._settings, self._replica, self._serve = settings, replica, serve
        self._running: set[asyncio.Task[object]] = set()
        self._dbos: DBOS | None = None

    async def open(self) -> None:
        if _open:
            raise RuntimeError("A process can run one Bot at a time. Give that one several agents instead.")
        url = self._settings.database_url
        self._engine = (
            postgres_engine(url.get_secret_value(), self._replica, schema=None)
            if url
            else sqlite_engine(self._settings.data_folder / "jobs.db")
        )
        _open.append(self)
        migrate_jobs(self._engine)
        self._client = DBOSClient(
            system_database_engine=self._engine,
            dbos_system_schema=SCHEMA,
            application_name="sayso",
            retry_connection_errors=False,
        )
        # Now, since once launched, DBOS looks for new queues only once a second.
        await self._client.register_queue_async(
            QUEUE,
            partition_concurrency=1,
            worker_concurrency=self._settings.limits.concurrent_turns,
            polling_interval_sec=POLL_SECONDS,
            on_conflict="always_update",
        )

    def take_jobs(self) -> None:
        dbos = DBOS(
            config={
                "name": "sayso",
                "system_database_url": self._engine.url.render_as_string(),
                "system_database_engine": self._engine,
                "dbos_system_schema": SCHEMA,
                "run_migrations": False,
                "application_version": "1",  # The default changes with the code, and would strand jobs.
                "executor_id": self._replica,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,  # PgBouncer has no LISTEN.
                "log_level": "WARNING",
            }
        )
        try:
            DBOS.launch()
        except BaseException:
            DBOS.destroy()
            raise
        self._dbos = dbos

    async def close(self) -> None:
        if self not in _open:
            return
        _open.remove(self)
        if self._dbos:
            # Else its threads would wait for a database that is away. Others recover what goes unrecorded.
            self._dbos._sys_db._retry_connection_errors = False
            if self._running:
                await asyncio.wait(self._running, timeout=CLOSE_SECONDS)  # DBOS is recording that they ended.
            # DBOS lends the loop its own threads, and shuts them down with itself.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
            await asyncio.to_thread(DBOS.destroy)
        self._engine.dispose()

    async def add(self, key: str) -> None:
        try:
            with SetEnqueueOptions(queue_partition_key=key):
                await DBOS.enqueue_workflow_async(QUEUE, _job, key)
            self._poll()
        except Exception as fault:
            log.warning(
                "A job was not queued, and is left to the sweep: %r", fault, extra={"action": "enqueue"}
            )

    async def run(self, key: str) -> None:
        if job := asyncio.current_task():
            self._running.add(job)
            job.add_done_callback(self._ended)
        await self._serve(key)

    async def unfinished(self) -> list[tuple[str | None, str | None]]:
        """Each job's key, with the replica that runs it, or None while it waits."""
        jobs = await self._client.list_queued_workflows_async(queue_name=QUEUE, load_input=False)
        return [(job.queue_partition_key, _runner_of(job)) for job in jobs]

    async def put_back(self, replicas: set[str]) -> None:
        """Queue again the jobs that these were running."""
        await DBOS.recover_workflows_async(sorted(replicas))
        self._poll()

    async def forget_finished(self) -> None:
        """A finished job holds nothing that the inbox does not."""
        while finished := await DBOS.list_workflows_async(
            status=["SUCCESS", "ERROR", "CANCELLED"], limit=1000, load_input=False, load_output=False
        ):
            await DBOS.delete_workflows_async([job.workflow_id for job in finished])

    def _ended(self, job: asyncio.Task[object]) -> None:
        self._running.discard(job)
        self._poll()  # The next job with its key may start now.

    def _poll(self) -> None:
        if self in _open:
            DBOS.wake_queue(QUEUE)


def _runner_of(job: WorkflowStatus) -> str | None:
    return job.executor_id if job.status == "PENDING" else None
