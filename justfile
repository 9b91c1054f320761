# Aliases for the npm scripts, which work without just.

test:
    npm test

unit:
    npm run test:unit

llama:
    npm run test:llama

format:
    npm run format

demo:
    npm run demo

bench:
    npm run bench

report *args:
    npm run --silent report -- {{ args }}

simulate *args:
    npm run --silent simulate -- {{ args }}

trial *args:
    npm run --silent trial -- {{ args }}

chart:
    npm run chart

schema:
    npm run schema

# step is patch, minor or major to draft a release, and then tag
release step:
    npm run release -- {{ step }}
