task: boxes
dataset_path: json
dataset_kwargs: {data_files: {test: problems.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "Question: {{question}}\nAnswer:"
doc_to_target: answer
generation_kwargs: {until: ["Question:"], max_gen_toks: 24}
process_results: !function symverify.harnesses.lm_eval.process_results
metric_list: [{metric: math_answer, aggregation: mean, higher_is_better: true}]
