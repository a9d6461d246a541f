site_name: nnrig
site_dir: build/site
use_directory_urls: false
hooks: [tests/support/site_pages.py]
theme: {name: readthedocs, highlightjs: false, navigation_depth: 3}
extra_css: [site.css]
markdown_extensions: [fenced_code, {codehilite: {noclasses: true, guess_lang: false}}, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: README.md
  - Start: [tutorial.md, installing.md]
  - Bring a model:
      [frameworks.md, scikit-learn.md, language-models.md, checking.md, quantizing.md, compiling.md, state.md,
       shape-profiles.md, custom-operators.md]
  - Give it real inputs: [apps.md, audio-and-signals.md, on-device.md, labels.md]
  - Test it: [boards.md, verifying.md, faults.md, evaluating.md, profiling.md, testing.md, ci.md, server.md]
  - Ship it:
      [c-library.md, build-systems.md, simulating.md, field-updates.md, own-firmware.md, from-tflite-micro.md,
       from-deepviewrt.md]
  - Other tasks: [porting.md, store.md, mlperf.md, benchmarks.md, engines.md]
  - Reference:
      [commands.md, operators.md, onnx.md, tflite.md, indices.md, app-files.md, data-files.md, sensors.md,
       c-reference.md, python-reference.md, http.md, protocol.md, compatibility.md, CHANGELOG.md]
  - How it works:
      [architecture.md, passes.md, tolerances.md, estimate.md, performance.md, CONTRIBUTING.md, adding-an-operator.md]
