PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(CURDIR)/.tools
GOOSE := $(TOOLS)/goose/node_modules/@aaif/goose-binary-linux-x64/bin/goose
CCUSAGE := $(TOOLS)/ccusage/node_modules/@ccusage/ccusage-linux-x64/bin/ccusage
GITEA := $(TOOLS)/gitea/bin/gitea
ACTIONLINT := $(TOOLS)/actionlint/bin/actionlint
ACT := $(TOOLS)/act/bin/act
OPENAPI := $(TOOLS)/openapi/node_modules/@octokit/openapi/generated/api.github.com.json
LLAMA := $(TOOLS)/llama/bin/llama-server
SMALL_MODEL := $(TOOLS)/smollm/model.gguf
CONDA := micromamba create --quiet --yes --override-channels -c conda-forge --prefix
OLDEST_GIT := $(TOOLS)/oldest-git/bin/git
MINIO := $(TOOLS)/minio/bin/minio

.PHONY: test test-fast test-portable test-oldest-git test-goose test-s3 test-forge test-local test-install lint demo man bench

# One worker more than there are cores, since many tests wait for a process.
test: .venv/ready
	$(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal

test-fast: .venv/ready
	$(BIN)/pytest -n auto --fast

# What needs no /proc, GNU tool or bubblewrap. The macOS job runs this.
test-portable: .venv/ready
	$(BIN)/pytest -n auto --fast
	$(BIN)/pytest -n auto tests/system tests/cli/test_imports.py tests/cli/test_dispatch.py \
		tests/enforcement/test_ordinary_work.py tests/enforcement/test_disobedient_model.py

test-oldest-git: .venv/ready $(OLDEST_GIT)
	TEST_GIT=$(OLDEST_GIT) $(BIN)/pytest -n auto tests/worktrees tests/run/test_work.py \
		tests/run/test_workspace.py tests/run/test_worktree.py tests/sandbox/test_private_git.py

test-goose: .venv/ready $(GOOSE)
	TEST_GOOSE=$(GOOSE) $(BIN)/pytest -n auto -m goose

test-s3: .venv/ready $(MINIO)
	TEST_MINIO=$(MINIO) $(BIN)/pytest -m s3

test-forge: .venv/ready $(GITEA) $(ACT) $(ACTIONLINT) $(OPENAPI)
	TEST_GITEA=$(GITEA) TEST_ACT=$(ACT) TEST_ACTIONLINT=$(ACTIONLINT) TEST_OPENAPI=$(OPENAPI) \
		$(BIN)/pytest -m forge

test-local: .venv/ready $(LLAMA) $(SMALL_MODEL)
	TEST_LLAMA=$(LLAMA) TEST_LLAMA_MODEL=$(SMALL_MODEL) $(BIN)/pytest -m local

test-install: .venv/ready
	$(BIN)/pytest -m install

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/ready
	$(BIN)/python -m tests.demo

man: .venv/ready
	$(BIN)/python man/generate.py

bench: .venv/ready $(CCUSAGE)
	TEST_CCUSAGE=$(CCUSAGE) TEST_REPO="$(REPO)" $(BIN)/python -m tests.bench $(ONLY)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(GOOSE):
	npm install --silent --no-save --prefix $(TOOLS)/goose @aaif/goose-binary-linux-x64@1.52.0

$(CCUSAGE):
	npm install --silent --no-save --prefix $(TOOLS)/ccusage @ccusage/ccusage-linux-x64@20.0.24
	chmod +x $@

$(OLDEST_GIT):
	$(CONDA) $(TOOLS)/oldest-git git=2.34.1

$(MINIO):
	$(CONDA) $(TOOLS)/minio minio-server=2025.01.20.14.49.07

$(GITEA):
	$(CONDA) $(TOOLS)/gitea gitea=1.25.5

$(ACT):
	$(CONDA) $(TOOLS)/act act=0.2.87

$(ACTIONLINT):
	$(CONDA) $(TOOLS)/actionlint actionlint=1.7.12

$(OPENAPI):
	npm install --silent --no-save --prefix $(TOOLS)/openapi @octokit/openapi@24.0.0

$(LLAMA):
	$(CONDA) $(TOOLS)/llama 'llama.cpp=9222=cpu*'

$(SMALL_MODEL):
	$(PYTHON) -m venv $(TOOLS)/convert
	$(TOOLS)/convert/bin/pip install --quiet gguf==0.19.0 huggingface_hub ml_dtypes safetensors
	$(TOOLS)/convert/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir $(@D) \
		config.json model.safetensors tokenizer.json tokenizer_config.json
	$(TOOLS)/convert/bin/python -P tests/support/to_gguf.py $(@D) $@
