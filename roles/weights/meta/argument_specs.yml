---
argument_specs:
  main:
    short_description: Bring weights to the hosts that lack them
    description:
      - Runs after the role C(plan). In a deploy the role C(image) does this too, once the images have passed their checks.
      - Each service's C(model_source) says where its weights come from.
      - The source is read once, and the hosts copy to each other. If anything was to be brought, a deploy plans again.
    options: {}
