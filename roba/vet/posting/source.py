"""Chooses the review that `roba vet post` publishes when none is named."""

from roba.errors import UsageError
from roba.vet.change.repository import GitRepository
from roba.vet.posting.forge import Forge, Pull
from roba.vet.records.store import RecordStore
from roba.vet.result.review import Review


def latest_review(store: RecordStore, repository: GitRepository, forge: Forge) -> Review:
    """Return the current branch's latest review, if the pull request is of that branch.

    A review quotes code, and another branch's code may not be meant for publication.
    """
    branch = repository.branch()
    records = [record for record in store.records_of(repository) if record.run.branch == branch]
    place = f"the branch {branch}" if branch else "this commit"
    absent = UsageError(f"no review of {place} is recorded; run `roba vet`, or name a JSON report")
    if not records:
        raise absent
    pull = forge.pull()
    for review in (record.review() for record in records):
        # `--head` can name another branch's commit, and all detached heads have the same name.
        is_named_by_branch = branch and review.source != "commit"
        is_here = review.head == pull.head.sha or repository.is_ancestor(review.head, "HEAD")
        if not (is_named_by_branch or is_here):
            continue
        if (branch and branch == pull.head.ref) or _has_only_code_of(pull, review, repository):
            return review
        raise UsageError(
            f"the latest review here is of {place}, and {forge.target} is of "
            f"{pull.head.ref or 'another'}; review that, or name the run to post"
        )
    raise absent


def _has_only_code_of(pull: Pull, review: Review, repository: GitRepository) -> bool:
    """Return whether the review read a commit of the pull request, with no other work."""
    question = ("rev-parse", "--verify", "--end-of-options", f"{review.head}^{{tree}}")
    is_committed = review.source == "commit" or review.tree == repository.ask(*question)
    is_of_pull = review.head in (pull.head.sha, pull.merge_commit_sha)
    is_of_pull |= repository.is_ancestor(review.head, pull.head.sha)
    if not (repository.branch() and pull.head.ref):
        # A CI job checks out a merge of the pull request, and may add files to it.
        merged = repository.commit(f"{review.head}^2") == pull.head.sha
        return is_of_pull or merged
    return is_of_pull and is_committed
