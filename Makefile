BIN := .venv/bin

.PHONY: setup demo test lint bench constraints

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt infra/setup.sh
	sh infra/setup.sh
	touch $@

demo: setup
	$(BIN)/prowess demo

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	@$(BIN)/python -m tests.benchmarks $(NAME)

# Pins what .venv holds now. torch's CPU and CUDA builds share one pin, and CUDA's own packages follow from it.
constraints:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' \
		| grep -Eiv '^(nvidia|cuda|triton|en.core.web)' > constraints.txt
