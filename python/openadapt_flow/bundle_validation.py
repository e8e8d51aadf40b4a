"""Why `Workflow.load` or `Workflow.save` refused a bundle."""


class BundleIntegrityError(Exception):
    """The bundle was changed after it was sealed."""


class BundleValidationError(Exception):
    """The workflow contradicts itself, or holds something that its format does not allow."""
