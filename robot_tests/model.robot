*** Settings ***
Documentation       Everything that a release should check of one model. Copy this suite, and change its variables.
...                 Another target: robot --variable TARGET:serial:/dev/ttyACM0 robot_tests/model.robot

Library             nnrig.robot.Nnrig
Library             Process

Suite Setup         Load Model    ${MODEL}
Suite Teardown      Write Reports    html=${OUTPUT DIR}/model.html    junit=${OUTPUT DIR}/model.xml


*** Variables ***
${TARGET}       renode:nucleo-f429zi
${EXAMPLES}     ${CURDIR}/../examples
${MODEL}        ${EXAMPLES}/shapes.tflite
${VECTORS}      ${EXAMPLES}/shapes.npz


*** Test Cases ***
Every Layer Is Exact, And None Writes Outside Its Buffers
    Verify Model    samples=1    watch=True

It Gives The Outputs That TFLite Micro Gave
    Verify Model    against=${VECTORS}    max_steps=0

It Keeps To Its Budgets
    Profile Model    max_ram=16K    max_flash=32K

A Missed Budget Names The Largest Layer
    Run Keyword And Expect Error    *over its budget of 1,024. The largest is layer *    Profile Model    max_ram=1K

It Does Not Grow From One Build To The Next
    Profile Model    save_baseline=${OUTPUT DIR}/baseline.json
    Profile Model    baseline=${OUTPUT DIR}/baseline.json

It Tells The Shapes Apart
    ${python} =    Evaluate    sys.executable
    Run Process    ${python}    ${EXAMPLES}/shapes.py    ${OUTPUT DIR}/shapes    5
    ${result} =    Evaluate Model    data=${OUTPUT DIR}/shapes    min_accuracy=0.9    min_agreement=1
    Should Be Equal As Integers    ${result.samples}    20

Its Inner Layers Can Be Read
    ${outputs} =    Run Model    ${VECTORS}
    ${layers} =    Get Layer Outputs    ${VECTORS}
    Should Be True    (list($layers.values())[-1] == $outputs[0]).all()
