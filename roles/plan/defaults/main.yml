---
plan_job: deploy
