"""Schedules as Kubeflow's recurring runs."""

from datetime import UTC, tzinfo
from typing import Any

from pacflow.config.request import SettingsDict
from pacflow.launch.compiling import as_form, from_form
from pacflow.launch.deployment import hardware_of, pipeline_for
from pacflow.launch.kubeflow import Kubeflow, every
from pacflow.scheduling.cron import for_kubeflow
from pacflow.scheduling.schedules import Schedule, no_such_schedule
from pacflow.store.path import content_key

_PREFIX = "pacflow retrain "


class RecurringRuns:
    zone: tzinfo = UTC  # Kubeflow's default, which only its administrator can change

    def __init__(
        self, kubeflow: Kubeflow, changes: SettingsDict | None = None, owner: str = "pacflow schedule"
    ) -> None:
        self.kubeflow, self.changes, self.mark = kubeflow, changes or {}, f"Made by {owner}: "

    def _runs(self, name: str | None = None) -> list[Any]:
        with self.kubeflow.calling() as client:
            runs = every(client.list_recurring_runs, "recurring_runs", namespace=self.kubeflow.namespace)
        own = [
            run for run in runs if run.display_name.startswith(_PREFIX) and run.trigger and run.trigger.cron_schedule
        ]
        return [run for run in own if name in (None, run.display_name.removeprefix(_PREFIX))]

    def _existing(self, name: str) -> list[Any]:
        if runs := self._runs(name):
            return runs
        raise no_such_schedule(name)

    def owned(self) -> set[str]:
        return {
            run.display_name.removeprefix(_PREFIX)
            for run in self._runs()
            if (run.description or "").startswith(self.mark)
        }

    def list(self) -> list[Schedule]:
        return [
            Schedule(
                run.display_name.removeprefix(_PREFIX),
                run.trigger.cron_schedule.cron.partition(" ")[2],
                from_form(run.runtime_config.parameters),
                _is_paused(run),
            )
            for run in self._runs()
        ]

    def put(self, schedule: Schedule) -> None:
        """Kubeflow cannot change a recurring run, so a new one is made before the old goes. A pause carries over."""
        old, cron = self._runs(schedule.name), for_kubeflow(schedule.cron)
        changes = self.changes | hardware_of(schedule.request)
        with pipeline_for(self.kubeflow, "retrain", changes) as (pipeline, cluster):
            form = as_form("retrain", schedule.request, cluster)
            description = self.mark + content_key(cron, form, cluster.model_dump(), pipeline.get("version_id"))[:12]
            same = [run for run in old if run.description == description][:1]
            experiment = self.kubeflow.experiment()
            with self.kubeflow.calling() as client:
                if not same:
                    client.create_recurring_run(
                        experiment,
                        _PREFIX + schedule.name,
                        description,
                        cron_expression=cron,
                        max_concurrency=1,
                        no_catchup=True,
                        params=form,
                        enabled=not any(map(_is_paused, old)),
                        **pipeline,
                    )
                for run in (run for run in old if run not in same):
                    client.delete_recurring_run(run.recurring_run_id)

    def pause(self, name: str, paused: bool) -> None:
        for run in self._existing(name):
            with self.kubeflow.calling() as client:
                (client.disable_recurring_run if paused else client.enable_recurring_run)(run.recurring_run_id)

    def delete(self, name: str) -> None:
        for run in self._existing(name):
            with self.kubeflow.calling() as client:
                client.delete_recurring_run(run.recurring_run_id)


def _is_paused(run: Any) -> bool:
    return run.status == "DISABLED"
