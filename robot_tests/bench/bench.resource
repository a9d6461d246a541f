*** Settings ***
Documentation       These suites run on any board, and erase its stored models:
...                 robot --variable TARGET:serial:/dev/ttyACM0 robot_tests/bench

Library             nnrig.robot.Nnrig
Library             Probes.py


*** Variables ***
${TARGET}       renode:nucleo-f429zi


*** Keywords ***
Start With An Empty Board
    Clear Injected Faults
    Erase Stored Models

After A Reset The Board Should Run
    [Arguments]    ${model}
    Reset Board
    Board Should Have Booted With    ${model}
    Test Model Should Count Exactly    ${model}
