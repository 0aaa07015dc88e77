from ..planning import plan_one, vllm

CASES = {"image.archive": (lambda: plan_one(vllm(image_archive="/absent.tar")), lambda: plan_one(vllm()))}
