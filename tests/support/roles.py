"""Reviews through the library, with plain values and functions in place of a model."""

import contextlib

from roba import vet


class Roles:
    def __init__(self, roba):
        self._roba, self.tasks, self.passes, self.objections = roba, [], [], []

    def review(self, script, env=None, **options):
        """By role: an output, an error to raise, or a function of the task. `panel` is any lens."""

        def runner(task):
            self.tasks.append(task)
            task.meter.usage.add("claude-haiku-4-5", vet.Tokens(input=1000, output=100))
            answer = script.get(task.seat.role, script.get("panel"))
            answer = answer(task) if callable(answer) else answer
            if isinstance(answer, Exception):
                raise answer
            with contextlib.suppress(ValueError):
                self.objections += filter(
                    None, [task.objection(task.output.model_validate(answer))]
                )
            return answer

        return vet.review(
            vet.Options(**options),
            cwd=self._roba.project,
            environ=self._roba.env | (env or {}),
            runner=runner,
            on_pass=self.passes.append,
        )

    def of(self, role):
        return [task for task in self.tasks if task.seat.role == role]


def reasons(review):
    return [drop.drop_reason for drop in review.dropped_findings]


def run_tool(task, name, arguments):
    return next(tool for tool in task.tools if tool.name == name).run(arguments)
