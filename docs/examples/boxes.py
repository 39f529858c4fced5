from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset

from symverify.harnesses.inspect import math_answer


@task
def boxes() -> Task:
    problems = json_dataset("problems.jsonl", FieldSpec(input="question", target="answer"))
    return Task(dataset=problems, scorer=math_answer())
