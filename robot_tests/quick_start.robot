*** Settings ***
Library     nnrig.robot.Nnrig    renode:nucleo-f429zi

*** Test Cases ***
Shapes Are Exact
    Verify Model    ${CURDIR}/../examples/shapes.tflite
