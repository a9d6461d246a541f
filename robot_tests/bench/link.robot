*** Settings ***
Documentation       The serial link: noise and resets cost time or end in a message, and never give a wrong tensor.

Resource            bench.resource

Suite Setup         Open Target    ${TARGET}
Suite Teardown      Close Target
Test Setup          Start With An Empty Board


*** Variables ***
${RUNS}     100


*** Test Cases ***
Every Byte Crosses The Line At The Fast Rate
    Board Should Pass Checks    bytes    baud

Pushes And Tensors Are At Least 85 Percent Payload
    ${model} =    Make Test Model    wide    size=20000    length=1024
    ${pushed} =    Count Bytes On The Line    Push Model    ${model}
    Should Be True    0.85 <= 20000 / ${pushed} < 1
    ${streamed} =    Count Bytes On The Line    Test Model Should Count Exactly    ${model}    10
    Should Be True    0.85 <= 21 * 1024 / ${streamed} < 1

A Stateful Model Is Exact With One Byte In Ten Thousand Damaged
    ${model} =    Make Test Model    noisy    length=256
    Add Line Noise    0.0001
    Push Model    ${model}
    Test Model Should Count Exactly    ${model}    runs=${RUNS}

With One Byte In Ten Damaged The Command Fails And Says Why
    ${model} =    Make Test Model    noisy    length=256
    Push Model    ${model}    ram=True
    Add Line Noise    0.1
    Run Keyword And Expect Error    *too noisy*    Test Model Should Count Exactly    ${model}
    Clear Injected Faults
    Test Model Should Count Exactly    ${model}

A Reset Is Reported Once And Then The Model Runs Again
    ${model} =    Make Test Model    resilient
    Push Model    ${model}    ram=True
    Reset Board Unannounced
    Run Keyword And Expect Error    *restarted without a fault*    Test Model Should Count Exactly    ${model}
    Test Model Should Count Exactly    ${model}
