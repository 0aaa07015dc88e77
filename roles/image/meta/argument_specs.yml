---
argument_specs:
  main:
    short_description: Pull or load the images that the plan needs
    description:
      - Runs after the role C(plan). Each service's C(pull) says when its image is pulled, or loaded from C(image_archive).
      - Nothing that runs is touched. If anything was to be pulled, the plan is decided again with the images' ids.
    options: {}
