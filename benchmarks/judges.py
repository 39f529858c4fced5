"""Compare the step judges with proofs, the risk model and the model alone, on ProcessBench's GSM8K solutions."""

import random
from collections.abc import Callable
from statistics import mean, quantiles

from common import Row, format_proportion, is_held_out, load_rows, print_table
from reply_cache import build_argument_parser, map_with_cached_model
from symverify.programs import Cascade, Critic, NoOpinion, SecondOpinion
from symverify.programs.judges.critic import NO_PROVED_STEPS_SUMMARY

import symverify as sv
from symverify.risk.judge import apply_judge

LabelPredictionPairs = list[tuple[int, int]]


def compute_f1(outcomes: LabelPredictionPairs) -> float:
    """Return ProcessBench's F1 in percent: the harmonic mean of the accuracies on faulty and on sound solutions."""
    error_accuracy = mean([prediction == label for label, prediction in outcomes if label >= 0] or [0])
    sound_accuracy = mean([prediction < 0 for label, prediction in outcomes if label < 0] or [0])
    return 200 * error_accuracy * sound_accuracy / (error_accuracy + sound_accuracy or 1)


def format_f1_gain_interval(outcomes: LabelPredictionPairs, baseline_outcomes: LabelPredictionPairs) -> str:
    """Format the 95% paired bootstrap interval of the gain in F1 of `outcomes` over `baseline_outcomes`."""
    rng, indices = random.Random(0), range(len(outcomes))
    resamples = (rng.choices(indices, k=len(indices)) for _ in range(1000))
    cut_points = quantiles(
        (
            compute_f1([outcomes[index] for index in resample])
            - compute_f1([baseline_outcomes[index] for index in resample])
            for resample in resamples
        ),
        n=40,
    )
    return f"{cut_points[0]:+.0f} to {cut_points[-1]:+.0f}"


def main() -> None:
    critic, second_opinion = Critic(), SecondOpinion()
    cascade = Cascade(second_opinion)

    def predict_with_model_alone(report: sv.Report) -> tuple[int | None, bool]:
        try:
            return critic.request_review(report.problem, report.steps, NO_PROVED_STEPS_SUMMARY)[0], False
        except NoOpinion:
            return None, True

    def make_judge_predictor(judge: Callable[[sv.Report], object]) -> Callable[[sv.Report], tuple[int | None, bool]]:
        def predict_with_judge(report: sv.Report) -> tuple[int | None, bool]:
            judged_report = apply_judge(report, judge)
            return judged_report.suspect, bool(judged_report.opinion and judged_report.opinion.failure)

        return predict_with_judge

    parser = build_argument_parser(__doc__, 100)
    parser.add_argument("--no-critics", action="store_true", help="skip the judges that read the solution")
    options = parser.parse_args()
    predictors = {
        "Proofs alone": lambda report: (report.first_error, False),
        "Risk model, with no judge": lambda report: (report.suspect, False),
        **(
            {}
            if options.no_critics
            else {"Model alone": predict_with_model_alone, "Critic": make_judge_predictor(critic)}
        ),
        "Second opinion": make_judge_predictor(second_opinion),
        "Second opinion in a cascade": make_judge_predictor(cascade),
    }
    all_rows = load_rows(options.data / "steps/processbench_gsm8k.jsonl")
    sampled_rows = random.Random(0).sample(all_rows, len(all_rows))[: options.limit]
    reports = [sv.verify(row["steps"], row["problem"]) for row in sampled_rows]

    def run_job(job: Row) -> tuple[int, bool]:
        prediction, has_failed = job["predictor"](job["report"])
        return -1 if prediction is None else prediction, has_failed

    # The prompts for one solution are adjacent, so that the server processes their shared prefix once.
    results = map_with_cached_model(
        options,
        run_job,
        [{"predictor": predictor, "report": report} for report in reports for predictor in predictors.values()],
    )
    labels, table_rows = [row["first_error"] for row in sampled_rows], []
    risk_model_outcomes = [
        (label, prediction) for label, (prediction, _) in zip(labels, results[1 :: len(predictors)], strict=True)
    ]
    for predictor_index, name in enumerate(predictors):
        predictions, failures = zip(*results[predictor_index :: len(predictors)], strict=True)
        outcomes = list(zip(labels, predictions, strict=True))
        held_out_outcomes = [outcome for outcome, row in zip(outcomes, sampled_rows, strict=True) if is_held_out(row)]
        error_accuracy = format_proportion(prediction == label for label, prediction in outcomes if label >= 0)
        sound_accuracy = format_proportion(prediction < 0 for label, prediction in outcomes if label < 0)
        f1_cells = (
            f"{compute_f1(outcomes):.1f}",
            format_f1_gain_interval(outcomes, risk_model_outcomes),
            f"{compute_f1(held_out_outcomes):.1f}",
        )
        table_rows.append([name, *f1_cells, error_accuracy, sound_accuracy, sum(failures)])
    print_table(
        [
            "Predictor",
            "F1",
            "Gain over the risk model",
            "F1, held-out",
            "First errors found",
            "True negatives",
            "No opinion",
        ],
        table_rows,
    )
    print(f"The cascade called the judge on {cascade.asked} of {len(sampled_rows)} solutions.")


if __name__ == "__main__":
    main()
