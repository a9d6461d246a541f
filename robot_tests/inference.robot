*** Settings ***
Documentation       Boots each board, loads the demo's model and checks what it computes.
...                 shapes.npz holds eight pictures and what TFLite Micro makes of them.

Library             nnrig.robot.Nnrig

Test Template       The Model Should Be Exact On


*** Variables ***
${MODEL}        ${CURDIR}/../examples/shapes.tflite
${VECTORS}      ${CURDIR}/../examples/shapes.npz


*** Test Cases ***
Cortex-M4F    renode:nucleo-f429zi
Cortex-M7F    renode:nucleo-h743zi
Nordic Cortex-M4F    renode:nrf52840-dk


*** Keywords ***
The Model Should Be Exact On
    [Arguments]    ${target}
    Open Target    ${target}
    Load Model    ${MODEL}
    Verify Model    input=${VECTORS}
    Outputs Should Match    ${VECTORS}
