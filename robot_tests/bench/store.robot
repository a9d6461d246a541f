*** Settings ***
Documentation       The model store: whatever happens to an update, the board boots with a whole model.

Resource            bench.resource

Suite Setup         Open Target    ${TARGET}
Suite Teardown      Close Target
Test Setup          Start With An Empty Board


*** Variables ***
${CUTS}     60


*** Test Cases ***
A Stored Model Outlives A Reset And Is Not Sent Twice
    ${model} =    Make Test Model    first    size=2000
    Push Model    ${model}
    After A Reset The Board Should Run    ${model}
    ${sent} =    Push Model    ${model}
    Should Be Equal As Integers    ${sent}    0

Models Are Listed And Erased
    ${old}    ${new} =    Push Old Model And Make New
    Push Model    ${new}
    ${names} =    Get Stored Models
    Should Be Equal    ${names}    ${{["new", "old"]}}
    Erase Stored Models
    Reset Board
    ${names} =    Get Stored Models
    Should Be Empty    ${names}

A Model Tried In RAM Leaves The Stored One
    ${old}    ${new} =    Push Old Model And Make New
    Push Model    ${new}    ram=True
    Test Model Should Count Exactly    ${new}
    ${names} =    Get Stored Models
    Should Be Equal    ${names}    ${{["old"]}}
    After A Reset The Board Should Run    ${old}

An Abandoned Push Resumes
    ${model} =    Make Test Model    long    size=10000
    Push Part Of Model    ${model}    8000
    ${sent} =    Push Model    ${model}
    Should Be True    0 < ${sent} < 3000
    After A Reset The Board Should Run    ${model}

A Flipped Bit Brings Back The Last Good Model
    ${old}    ${new} =    Push Old Model And Make New
    Push Model    ${new}
    Flip Stored Bit    offset=700    bit=5
    After A Reset The Board Should Run    ${old}

A Model That Cannot Lie Beside The Old One Waits For Consent
    ${old}    ${new} =    Push Old Model And Make New
    ${board} =    Get Board Greeting
    ${large} =    Make Test Model    large    size=${board.store_size - 2000}
    Run Keyword And Expect Error    *beside old*too few*--replace*    Push Model    ${large}
    After A Reset The Board Should Run    ${old}

Every Power Cut Leaves The Old Model Or The New One
    [Documentation]    The cuts are spread from an update's erase to the last word of its record.
    ...    Each update, once cut, is cut again as it resumes.
    ${current}    ${_} =    Push Old Model And Make New
    ${board} =    Get Board Greeting
    FOR    ${index}    IN RANGE    ${CUTS} // 2
        ${next} =    Make Test Model    model${index}    size=800
        # One erase, then the model padded to 64 bytes, then a record of 64.
        ${last} =    Evaluate    (-(-$next.stat().st_size // 64) + 1) * 64 // $board.unit_size
        ${operation} =    Evaluate    $last * $index // max(${CUTS} // 2 - 1, 1)
        ${booted} =    Cut An Update    ${current}    ${next}    ${operation}    seed=${index}
        IF    $booted == $current
            Cut An Update    ${current}    ${next}    ${last - ${operation}}    seed=${index + 1000}
        END
        Push Model    ${next}
        ${current} =    Board Should Have Booted With    ${next}
    END


*** Keywords ***
Push Old Model And Make New
    ${old} =    Make Test Model    old    size=800
    ${new} =    Make Test Model    new    size=800
    Push Model    ${old}
    RETURN    ${old}    ${new}

Cut An Update
    [Arguments]    ${old}    ${new}    ${operation}    ${seed}
    Cut Power At Flash Operation    ${operation}    ${seed}
    Push Model Until The Board Restarts    ${new}
    ${booted} =    Board Should Have Booted With    ${old}    ${new}
    RETURN    ${booted}
